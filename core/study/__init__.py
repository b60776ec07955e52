"""Simulated experiments: how often does a method find selection that is, or is not, there?"""
