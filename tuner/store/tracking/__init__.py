"""Only the name that the MLflow models of format 1 give for their loader."""
