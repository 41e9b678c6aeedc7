"""The journal's copy in MLflow. Only this package imports MLflow."""
