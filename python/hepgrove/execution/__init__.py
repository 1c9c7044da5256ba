"""Running independent jobs in this process, on local cores or on a dask cluster."""
