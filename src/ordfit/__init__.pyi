from .errors import OrdfitError as OrdfitError
from .errors import OrdfitWarning as OrdfitWarning
from .files.examples import example as example
from .files.reading import read as read
from .files.stacking import stack as stack

__version__: str
