"""What the package raises, beside TypeError and ValueError for wrong arguments."""


class CompileError(RuntimeError):
    """tlc refused the program. The message is tlc's own."""


class LaunchError(RuntimeError):
    """The launcher gave a status other than success."""


class Unsupported(NotImplementedError):
    """TileLang code asked for something that tlc cannot be handed, such as a direct use of TVM."""
