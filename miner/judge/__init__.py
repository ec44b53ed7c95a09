"""A model's verdicts on rubrics, people's verdicts, and how well the two agree."""
