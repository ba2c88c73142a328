"""From a pathology slide to approved, surface-up patches of its epithelium."""
