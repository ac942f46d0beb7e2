"""How a signal ends the command."""


class Interrupted(KeyboardInterrupt):
    def __init__(self, signum: int) -> None:
        self.code = 128 + signum
