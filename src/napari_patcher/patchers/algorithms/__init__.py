"""The four patchers. Each has `place(bands, rules, progress)`."""
