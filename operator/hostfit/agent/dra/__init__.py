"""Serves resources through Dynamic Resource Allocation. It is imported only once a resource uses that."""
