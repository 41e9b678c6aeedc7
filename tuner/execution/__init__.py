"""Where work runs: threads, processes and Dask."""
