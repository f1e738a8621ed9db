"""The names that sources give their columns, as patterns without case, spaces or punctuation.

Where there are several patterns, the most trusted is first.
"""

EVENT = "event|match|game|race|heat|contest"
ROUND = "round|tournament|session|table|season"
PERSON = "competitor|player|participant|driver|athlete|runner|rider"
POINTS = "score|goals|points|pts|runs"
UNIX = "tstamp|unix(time|timestamp)?|epoch|createdat"

LAYOUTS = {
    "winners": "winner loser first_score second_score draw home neutral weight",
    "sides": "first second first_score second_score result home neutral weight",
    "participants": "event competitor team rank score weight home neutral won",
}
# A layout needs its line-up and then its result, each by one of the sets of roles given.
NEEDS = {
    "winners": [["winner loser"]],
    "sides": [["first second"], ["result", "first_score second_score"]],
    "participants": [["event competitor"], ["rank", "score", "won"]],
}
SINGLE = {
    "time": (
        "date",
        "datetime|timestamp",
        rf"({EVENT}|tourney|tournament|start|utc)(date|day)|date(played|utc)|played(at|on)?",
        "datum|fecha|when|day(num)?",
        "time|t",
        "period|week|month|year",
        rf"{UNIX}|({EVENT}|schedule)date\w{{0,3}}|date({EVENT})",
    ),
    "draw": ("(is)?(draw|drawn|tie|tied)",),
    "neutral": ("(is|stadium)?neutral(venue|site|ground|location|field|court)?",),
    "result": ("result|outcome|ftr", "winner", "(final)?score|ft"),
    "event": (rf"({EVENT})id", rf"({EVENT})(name|no|number)?"),
    "competitor": (rf"({PERSON})(name)?|name", rf"({PERSON})id", "team(name)?"),
    "team": ("team(name|id)?|side",),
    "rank": (
        "position|place|placing|placement|finish(ing)?(position)?|pos",
        "position(number|order|text)|fin(al|ish|ishing)(rank|place|pos|position)",
        "rank|ranking",
    ),
    "score": (POINTS,),
    "weight": ("weight",),
}
# Rare names are tried only where the usual ones fit no layout.
_VERDICT = rf"({EVENT})(result|outcome|winner)|wl|winningteam"
RARE = SINGLE | {
    "result": (*SINGLE["result"], rf"{_VERDICT}|(home|team1|player1|p1|is)?(team)?w[io]n"),
    "competitor": (*SINGLE["competitor"], "horse(name)?|teamid"),
    "won": ("(is)?(won|win|winner)|victory|wl|result|outcome",),
}
# Columns that check a guess, or take its place if their values suit.
WITNESSES = {
    "time": SINGLE["time"][5:],
    "period": ("year|season|month|week",),
    "result": (*SINGLE["result"], _VERDICT),
    "won": RARE["won"],
    "venue": (
        "(is|at)?home|winner(at)?home",
        "(w|winner|game|match|team)?(venue|loc|location|site)|home(or)?away(neutral)?|where",
        r"h(o?a|an|v)|vh|at|(is)?away|host(ing)?|hometeam|(unnamed[1-9]\d*)?",
    ),
    "weight": ("weight|importance|count|wins|n|freq(uency)?",),
    "draws": ("(winner)?(tie|draw)s?|drawn|tied",),
    "remark": ("score|result|outcome|comments?|notes?|remarks?|status|termination",),
}
_STEMS = (PERSON + "|team|side|fighter|name|model|p").split("|")
_CLUBS = ("team", "tm", "player", "club", "school", "squad")
WINNERS = (("winner", "loser"), ("winning", "losing"), ("w", "l"))
SIDES = (
    *(("home", "away"), ("home", "visitor"), ("host", "guest"), ("white", "black")),
    *((stem + a, stem + b) for stem in _STEMS for a, b in ("12", "ab", ("one", "two"))),
    *(("first", "second"), ("red", "blue"), ("player", "opponent"), ("team", "opponent")),
    ("a", "b"),
)
RARE_SIDES = (
    *SIDES,
    *((own, other) for own in _CLUBS for other in ("opponent", "opp")),
    *(("left", "right"), ("modelleft", "modelright"), ("leftmodel", "rightmodel")),
    *(("teamhome", "teamaway"), ("rfighter", "bfighter")),
)
# What follows a side's mark in the names of its members' columns.
TAILS = (
    rf"(({PERSON})(\d\d?|[ab])?|p\d\d?)(name)?",
    "team(name)?",
    r"(\d*|partner)name",
    r"(\d\d?|[ab]|partner)?",
    rf"(team|{PERSON}|p)?\d?id",
    "club(name)?|username|fighter|neutral|tie",
)
MARKS = (("1", "2"), ("a", "b"), ("home", "away"), ("h", "a"), ("for", "against"))
SCORES = (
    *(("gf", "ga"), ("pf", "pa"), ("for", "against"), ("scored", "conceded"), ("wins", "losses")),
    (rf"(team|own)?({POINTS})", rf"opp(onent)?({POINTS})|({POINTS})against"),
)
OPPOSITES = (
    ("home|host|^(ft)?hg$", "away|visitor|guest|^(ft)?ag$"),
    *(("white", "black"), ("red", "blue"), ("left", "right"), ("1$", "2$")),
)
# In a table with a column for each item, these are no items.
ROW_LABELS = rf"|id|no|index|unnamed\d*|({EVENT}|{ROUND}|judge|voter|ballot|user)(id|no)?"
PLACES = r"first|1st|winner|gold|(place|pos|position|rank|choice)?1"
