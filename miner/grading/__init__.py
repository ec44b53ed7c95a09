"""Grades a trial against a scenario. Only a custom grader reaches outside."""
