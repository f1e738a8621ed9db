"""The ways a ladder says no. A refused operation leaves the database as it was."""

from ttt_pp.model.errors import InvalidParameter


class NotFound(InvalidParameter):
    """No such game, season, version, match, class or member."""


class Refused(InvalidParameter):
    """The season's rules do not allow this operation now."""


class LadderFileError(InvalidParameter):
    """The database is missing, foreign, newer than this release, damaged or locked."""
