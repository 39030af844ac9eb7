"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "call",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("tool", sa.String(), nullable=False),
        sa.Column("milliseconds", sa.Float(), nullable=False),
        sa.Column("error", sa.String()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "change",
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("document_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("sequence"),
        sa.UniqueConstraint("document_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "copy",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("memory_id", sa.String()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_table(
        "document",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("record_id", sa.String(), nullable=False),
        sa.Column("step_number", sa.Integer(), nullable=False),
        sa.Column("is_memory", sa.Boolean(), nullable=False),
        sa.Column("is_captured", sa.Boolean(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("audience", sa.BigInteger(), nullable=False),
        sa.Column("target_id", sa.String()),
        sa.Column("digest", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_document_digest", "document", ["digest"])
    op.create_index(
        "ix_document_reach",
        "document",
        ["project_id", "is_captured", "step_number", "target_id", "audience"],
    )
    op.create_index("ix_document_record_id", "document", ["record_id"])
    op.create_index("ix_document_target_id", "document", ["target_id"])
    op.create_table(
        "embedding",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "model"),
    )
    op.create_table(
        "project",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("location", sa.String()),
        sa.Column("team", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uid"),
    )
    op.create_table(
        "purge",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("compacted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "secret",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "term",
        sa.Column("term", sa.String(), nullable=False),
        sa.Column("documents", sa.Integer(), nullable=False),
        sa.Column("captured", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("term"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "token",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("projects", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "unmirrored",
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("sequence"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "alias",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("record_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("name", "project_id"),
    )
    op.create_index("ix_alias_record_id", "alias", ["record_id"])
    op.create_table(
        "brief",
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("objective", sa.String(), nullable=False),
        sa.Column("stack", sa.String(), nullable=False),
        sa.Column("architecture", sa.String(), nullable=False),
        sa.Column("map", sa.String(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project_id"),
    )
    op.create_table(
        "project_alias",
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("kind", "value"),
    )
    op.create_index("ix_project_alias_project_id", "project_alias", ["project_id"])
    op.create_table(
        "session",
        sa.Column("token", sa.String()),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("context", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("subject", sa.String()),
        sa.Column("branch", sa.String()),
        sa.Column("folder", sa.String()),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("timed_out", sa.Boolean(), nullable=False),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("withheld", sa.Boolean(), nullable=False),
        sa.Column("conclusion", sa.String(), nullable=False),
        sa.Column("memory_id", sa.String()),
        sa.Column("step_count", sa.Integer(), nullable=False),
        sa.Column("event_count", sa.Integer(), nullable=False),
        sa.Column("forked_from", sa.String()),
        sa.Column("marks", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_active_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_session_forked_from", "session", ["forked_from"])
    op.create_index("ix_session_idle", "session", ["status", "last_active_at"])
    op.create_index("ix_session_latest", "session", ["project_id", "last_active_at"])
    op.create_index("ix_session_memory_id", "session", ["memory_id"])
    op.create_table(
        "conversation",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("client", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("subagent", sa.String(), nullable=False),
        sa.Column("ledger_id", sa.String()),
        sa.Column("subject", sa.String()),
        sa.Column("in_turn", sa.Boolean(), nullable=False),
        sa.Column("owed", sa.String()),
        sa.Column("held", sa.JSON(), nullable=False),
        sa.Column("failures", sa.JSON(), nullable=False),
        sa.Column("transcript_bytes", sa.Integer(), nullable=False),
        sa.Column("last_active_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["ledger_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("client", "key", "subagent"),
    )
    op.create_index("ix_conversation_ledger_id", "conversation", ["ledger_id"])
    op.create_table(
        "memory",
        sa.Column("token", sa.String()),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("session_id", sa.String()),
        sa.Column("scope", sa.String(), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("context", sa.String(), nullable=False),
        sa.Column("category", sa.String(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("tag_keys", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("subject", sa.String()),
        sa.Column("topic", sa.String()),
        sa.Column("provenance", sa.String(), nullable=False),
        sa.Column("confidence", sa.Float()),
        sa.Column("data_class", sa.String()),
        sa.Column("branch", sa.String()),
        sa.Column("head", sa.String()),
        sa.Column("proposed", sa.Boolean(), nullable=False),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("flag", sa.String()),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("standing", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("times_told", sa.Integer(), nullable=False),
        sa.Column("times_used", sa.Integer(), nullable=False),
        sa.Column("times_irrelevant", sa.Integer(), nullable=False),
        sa.Column("team_file", sa.String()),
        sa.Column("marks", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("worded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("confirmed_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"]),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_memory_fading", "memory", ["status", "confirmed_at"])
    op.create_index("ix_memory_fingerprint", "memory", ["fingerprint"])
    op.create_index("ix_memory_latest", "memory", ["project_id", "created_at"])
    listed = ["status", "created_at", "project_id", "scope", "category", "id"]
    if op.get_bind().dialect.name == "sqlite":  # PostgreSQL limits the size of an index's entry
        listed.append("tag_keys")
    op.create_index("ix_memory_listed", "memory", listed)
    op.create_index("ix_memory_session_id", "memory", ["session_id"])
    op.create_index("ix_memory_standing", "memory", ["standing"])
    op.create_index("ix_memory_subject", "memory", ["subject"])
    op.create_index("ix_memory_team_file", "memory", ["team_file"])
    op.create_index("ix_memory_topic", "memory", ["topic"])
    op.create_index("ix_memory_useful", "memory", ["times_used"])
    op.create_table(
        "session_event",
        sa.Column("token", sa.String()),
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("after_step", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("state_version", sa.Integer(), nullable=False),
        sa.Column("node", sa.String()),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("reason_code", sa.String()),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("approved_by", sa.String()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "number"),
    )
    op.create_table(
        "snapshot",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("step_count", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("node", sa.String()),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("json_schema", sa.JSON()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_snapshot_session_id", "snapshot", ["session_id"])
    op.create_table(
        "state",
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("node", sa.String()),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("json_schema", sa.JSON()),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id"),
    )
    op.create_table(
        "step",
        sa.Column("token", sa.String()),
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("thought", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("observation", sa.String(), nullable=False),
        sa.Column("covered", sa.Boolean(), nullable=False),
        sa.Column("signature", sa.String()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "number"),
    )
    op.create_index("ix_step_signature", "step", ["signature"])
    op.create_table(
        "citation",
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("symbol", sa.String()),
        sa.Column("first_line", sa.Integer()),
        sa.Column("last_line", sa.Integer()),
        sa.Column("fingerprint", sa.String()),
        sa.Column("head", sa.String()),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory_id", "number"),
    )
    op.create_index("ix_citation_path", "citation", ["path"])
    op.create_table(
        "link",
        sa.Column("token", sa.String()),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("other_id", sa.String(), nullable=False),
        sa.Column("relation", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["other_id"], ["memory.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory_id", "other_id"),
    )
    op.create_index("ix_link_other_id", "link", ["other_id"])
    op.create_table(
        "proposal",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_proposal_memory_id", "proposal", ["memory_id"])
    op.create_table(
        "revision",
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("context", sa.String(), nullable=False),
        sa.Column("category", sa.String(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("token", sa.String()),
        sa.Column("worded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("replaced_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory_id", "number"),
    )
    op.create_table(
        "sighting",
        sa.Column("conversation_id", sa.Integer(), nullable=False),
        sa.Column("record_id", sa.String(), nullable=False),
        sa.Column("step_number", sa.Integer(), nullable=False),
        sa.Column("is_own", sa.Boolean(), nullable=False),
        sa.Column("turns", sa.JSON(), nullable=False),
        sa.Column("reminded", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversation.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation_id", "record_id", "step_number"),
    )
    op.create_table(
        "snapshot_memory",
        sa.Column("snapshot_id", sa.String(), nullable=False),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("worded_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["snapshot_id"], ["snapshot.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("snapshot_id", "memory_id"),
    )
    op.create_index("ix_snapshot_memory_memory_id", "snapshot_memory", ["memory_id"])
    op.create_table(
        "usage",
        sa.Column("token", sa.String()),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("session_id", sa.String()),
        sa.Column("event", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["memory_id"], ["memory.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session_id"], ["session.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_usage_memory_id", "usage", ["memory_id"])
    op.create_index("ix_usage_session_id", "usage", ["session_id"])
    # Our analyser has made the terms already, so either index must split on spaces alone.
    if op.get_bind().dialect.name == "postgresql":
        _postgres_index()
        return
    op.execute(
        "CREATE VIRTUAL TABLE document_terms USING fts5"
        """(head, tags, labels, body, tokenize="ascii tokenchars ':-./_+#'")"""
    )


def _postgres_index() -> None:
    for statement in (
        'ALTER TABLE term ALTER term TYPE text COLLATE "C"',
        """CREATE TABLE document_terms (
            rowid integer PRIMARY KEY, head text, tags text, labels text, body text,
            terms text[] GENERATED ALWAYS AS (
                string_to_array(head || ' ' || tags || ' ' || labels || ' ' || body, ' ')
            ) STORED
        )""",
        "CREATE INDEX ON document_terms USING gin (terms) WITH (fastupdate = off)",
        """CREATE TABLE document_vector (
            document_id integer REFERENCES document ON DELETE CASCADE,
            model text, digest text NOT NULL, vector halfvec NOT NULL,
            PRIMARY KEY (document_id, model)
        )""",
        "ALTER TABLE document_vector ALTER vector SET STORAGE PLAIN",
        """CREATE INDEX document_vector_near ON document_vector
            USING hnsw ((vector::halfvec(384)) halfvec_ip_ops) WHERE vector_dims(vector) = 384""",
    ):
        op.execute(statement)
