"""The size study: which sizes does the epithelium call for, and what does fixing them cost?"""
