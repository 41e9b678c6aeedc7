"""A study as one HTML page. Each of its sections has a module, which turns evidence into blocks."""
