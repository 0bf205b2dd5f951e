"""Assignments, on nbgrader. docs/grading.md describes the parts and the stored formats."""


class CourseError(Exception):
    """Something that the instructor can put right. The message says what."""
