from .errors import OrdfitError as OrdfitError
from .errors import OrdfitWarning as OrdfitWarning
from .files.examples import example as example

__version__: str
