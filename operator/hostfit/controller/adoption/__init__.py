"""`scheduling.adoptPods`: gives pods of the default scheduler to the scheduler `hostfit`."""
