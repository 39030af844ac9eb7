"""Every tuned constant of recall, with what set it. docs/benchmarks.md has the sets and method."""

# Embedding. 256 tokens gave 0.007 more hit@3 than 160 on the bug-report sets; a query gets 160,
# because its caller waits, and the time grows with the tokens.
DOCUMENT_TOKENS = 256
QUERY_TOKENS = 160
CLUE_TOKENS = 40
HEADLINE_SHARE = 0.15

# Term weights. The prior stands in for the statistics that a new store does not have yet.
PRIOR_DOCUMENTS = 50
GENERIC_SHARE = 0.3  # of the prior's documents hold any one generic word
FIELD_WEIGHTS = (1.0, 0.97, 0.94, 0.9)  # more than a tie-break cost hit@3
PREFIX_CREDIT = 0.6  # `auth` for `authentication`; 0.01 more hit@3

# Candidates. The budget of postings keeps keyword search level from 10,000 to 100,000 memories.
CANDIDATES = 25
FEW_CANDIDATES = 8
POSTINGS = 800
POSTINGS_BY_KEYWORD = 5_000  # with no vectors to find the rest
SEARCH_TERMS = 24

# Relevance. Fitted by listwise logistic regression on three bug-report sets at a time, checked on
# the fourth, rounded, and scaled so that one gate serves all four formulas. The fit is flat near
# its best, so `LINE` is the point there that does best through the gate, on all four sets.
LINE = {"meaning": 0.66, "coverage": 0.35}
LINE_BY_KEYWORD = {"coverage": 0.62, "overlap": 0.80}
PASSAGE = {"meaning": 0.58, "overlap": 0.46, "evidence": 0.10, "coverage": 0.07}
PASSAGE_BY_KEYWORD = {"overlap": 1.35, "evidence": 0.20, "coverage": 0.20}
TITLE_BESIDE_DETAIL = 0.85  # a title alone still counts, whatever noise comes with it
FOREIGN_MEANING = 0.15  # what an English model's opinion of other languages is worth
# Other languages get no stemming or stop words, and many of their bigrams straddle two words, so
# a true match shares fewer terms. Set on the German, Chinese and Japanese sets together.
FOREIGN_KEYWORDS = 1.7
EVIDENCE_SCALE = 2.6  # matched rare terms at which evidence is 63%

# The gate: a score must beat `floor + growth x log10(records) + BACKGROUND_SHARE x background`.
# The more records, the better the best chance match; past 1,000 the background tells the rest.
BACKGROUND_RANKS = slice(3, 20)
BACKGROUND_SHARE = 0.3
GATE_RECORDS = 1_000
PUSHED = (0.28, 0.06)  # floor and growth for a prompt, a step or a failed command
UNASKED = (0.225, 0.055)  # at session start
ASKED = (0.18, 0.025)  # for `recall`
SIMILAR = (0.30, 0.04)  # for the memories that a write is told of; set by judgement
BROWSING = (0.12, 0.0)  # for `reasoning_find`
# Once one result is in, the bar is a little lower for runners-up that are close to it.
COMPANION_SLACK = 0.3
COMPANION_SHARE = 0.7
OTHER_PROJECT = 0.66  # a nearly exact match,
OTHER_PROJECT_EVIDENCE = 0.5  # on more than a word or two

# `reasoning_find`: the share of a session's score that comes from all of its steps together.
WHOLE_SESSION = 0.5

# Order among what passed the gate. Set by judgement: each settles a near tie and no more.
PINNED_BONUS = 0.08
RECENCY_BONUS = 0.06
USE_BONUS = 0.12
REINFORCEMENT_BONUS = 0.04
SAME_PROJECT_BONUS = 0.06
FADED_PENALTY = 0.1
