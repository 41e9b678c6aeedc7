"""What outlives a run: the journal, its copy in MLflow, and exports."""
