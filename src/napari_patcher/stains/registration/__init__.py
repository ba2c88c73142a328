"""Finding the transforms between two slides' pieces. Start at `assignment`."""
