-- Times are seconds since 1970 UTC. A change here needs a new SCHEMA_VERSION in store.py.
CREATE TABLE games (
    id INTEGER PRIMARY KEY,
    slug TEXT NOT NULL UNIQUE,
    featured INTEGER REFERENCES seasons (id)
);

CREATE TABLE seasons (
    id INTEGER PRIMARY KEY,
    game INTEGER NOT NULL REFERENCES games (id),
    slug TEXT NOT NULL,
    private INTEGER NOT NULL,
    policy TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'finals', 'closed')),
    submissions_open INTEGER NOT NULL DEFAULT 1,
    round INTEGER NOT NULL DEFAULT 0,
    quota INTEGER,
    next_reset REAL,
    matches_made INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    closed_at REAL,
    UNIQUE (game, slug)
);

CREATE TABLE members (
    season INTEGER NOT NULL REFERENCES seasons (id),
    name TEXT NOT NULL,
    token_sha256 TEXT NOT NULL UNIQUE,
    PRIMARY KEY (season, name)
);

CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    game INTEGER NOT NULL REFERENCES games (id),
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    baseline INTEGER NOT NULL,
    UNIQUE (game, name)
);

CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    model INTEGER NOT NULL REFERENCES models (id),
    size INTEGER NOT NULL
);

-- A version in a season, with its one rating there: NULL until it is admitted.
CREATE TABLE entries (
    season INTEGER NOT NULL REFERENCES seasons (id),
    version INTEGER NOT NULL REFERENCES versions (id),
    class TEXT NOT NULL,
    state TEXT NOT NULL
        CHECK (state IN ('pending', 'active', 'superseded', 'rejected', 'withdrawn')),
    mu REAL,
    sigma REAL,
    season_matches INTEGER NOT NULL DEFAULT 0,
    round_matches INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (season, version)
);

CREATE TABLE matches (
    id INTEGER PRIMARY KEY,
    season INTEGER NOT NULL REFERENCES seasons (id),
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'scheduled'
        CHECK (state IN ('scheduled', 'started', 'finished', 'counted', 'void')),
    void_reason TEXT,
    result_order INTEGER,
    created_at REAL NOT NULL,
    started_at REAL,
    finished_at REAL,
    UNIQUE (season, result_order)
);

CREATE INDEX matches_by_state ON matches (season, state, result_order);

CREATE TABLE seats (
    match INTEGER NOT NULL REFERENCES matches (id),
    seat INTEGER NOT NULL,
    version INTEGER NOT NULL REFERENCES versions (id),
    rank INTEGER,
    score REAL,
    PRIMARY KEY (match, seat),
    UNIQUE (version, match)
);

-- The key makes rating a seat twice impossible, whatever the program does.
CREATE TABLE rating_changes (
    match INTEGER NOT NULL,
    seat INTEGER NOT NULL,
    mu_before REAL NOT NULL,
    sigma_before REAL NOT NULL,
    mu_after REAL NOT NULL,
    sigma_after REAL NOT NULL,
    PRIMARY KEY (match, seat),
    FOREIGN KEY (match, seat) REFERENCES seats (match, seat)
);

CREATE TABLE podiums (
    season INTEGER NOT NULL REFERENCES seasons (id),
    place INTEGER NOT NULL,
    version INTEGER NOT NULL REFERENCES versions (id),
    mu REAL NOT NULL,
    sigma REAL NOT NULL,
    season_matches INTEGER NOT NULL,
    round_matches INTEGER NOT NULL,
    PRIMARY KEY (season, place)
);
