"""An exported model at work: its files, its predictions and reasons, and its check against new outcomes."""
