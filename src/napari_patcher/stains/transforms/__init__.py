"""The transforms that registration finds: similarity, deformable, and one for each piece."""
