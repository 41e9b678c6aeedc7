"""Tables: reading, reshaping, panels and splits."""
