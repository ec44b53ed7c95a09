"""The page's label editor: between a label and the form that shows it."""
