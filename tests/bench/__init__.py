"""Runs Limna and its peers on the same data, checks that their answers agree, and prints ratios."""
