"""What mining and grading both need to know about tools."""
