"""A generated case of conjunctiva in three stains, for the demo and for tests."""
