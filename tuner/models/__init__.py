"""Model families: the estimators, and the compiled evaluators that rank their candidates."""
