"""The saved form of a slide's work, apart from the live classes. See docs/saved-work.md."""
