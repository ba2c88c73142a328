"""Masks from and to other programs. `formats` lists the label images and outline files."""
