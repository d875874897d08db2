"""The one error type for what a user can fix."""


class SmokeError(Exception):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem}\n  fix: {fix}")
        self.problem, self.fix = problem, fix
