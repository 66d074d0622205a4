from lockpane.bindings.types import *  # noqa: F403
from lockpane.core.errors import Denied as Denied
from lockpane.core.errors import Failed as Failed
from lockpane.core.errors import HostError as HostError
from lockpane.core.errors import Invalid as Invalid
from lockpane.core.errors import Limit as Limit
from lockpane.core.errors import NotFound as NotFound
from lockpane.core.errors import NotInstalled as NotInstalled
from lockpane.core.errors import Pending as Pending
from lockpane.core.errors import TimedOut as TimedOut
from lockpane.core.waiting import Stream as Stream
from lockpane.core.waiting import Ticket as Ticket
