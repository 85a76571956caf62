from .errors import OrdfitError as OrdfitError
from .errors import OrdfitWarning as OrdfitWarning

__version__: str
