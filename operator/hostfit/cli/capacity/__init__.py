"""`hostfit capacity`: says how many more of a pod fit."""
