"""From one fold's trials to a recipe: the best trial, the front, the blend, calibration and the cut-off."""
