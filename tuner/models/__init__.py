"""Model families. Each folder holds one: its estimator, its evaluator and kernel, its rules and its types."""
