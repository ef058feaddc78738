"""Give derived versions their surrogate keys, and retire the rows that they replace."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder
from warehouse.star.references.members import END


class Surrogates:
    def __init__(self, batch: Batch, holder: Holder) -> None:
        assert isinstance(holder.table, Dimension)
        self.batch, self.holder, self.surrogate = batch, holder, holder.table.surrogate_key
        self.displaced = Work()
        """Each `member_key` that `is_void` or now covers another time."""

    def assign(self, derived: Work, old: Work) -> Work:
        """The rows that enter, given the versions that their members had before."""
        batch, holder = self.batch, self.holder
        if old:
            return self._replace(old, self._inherit(old, derived))
        if not derived:
            return Work()
        numbered = f"SELECT _record, row_number() OVER (ORDER BY _record) AS n FROM {derived} AS r"
        numbers = batch.scratch("numbers", numbered)
        last = batch.state.take(holder.name, numbers.count) - 1
        joined = f"""(
            SELECT r.*, o.n AS __n FROM {derived} AS r JOIN {numbers} AS o ON o._record = r._record
        )"""
        return Work(f"({self._rows(Work(joined, 1), f'{last} + r.__n', old)})", numbers.count)

    def _inherit(self, old: Work, derived: Work) -> Work:
        """Each old version's key goes to the new version in which its first record lies."""
        batch, holder, surrogate = self.batch, self.holder, self.surrogate
        last = batch.state.last(holder.name)
        derived = batch.scratch("derived", f"SELECT * FROM {derived} AS r")
        matched = f"""(
            SELECT v.*, heirs.member_key AS __heir
            FROM {derived} AS v
            LEFT JOIN (
                SELECT v._record, min_by(o.{surrogate}, o._since) AS member_key
                FROM {derived} AS v
                JOIN {old} AS o
                  ON {sql.equal("o", "v", holder.key)}
                 AND o._since >= v.__from AND o._since < v.__to
                GROUP BY v._record
            ) AS heirs ON heirs._record = v._record
        )"""
        fresh = f"{last} + row_number() OVER (PARTITION BY r.__heir IS NULL ORDER BY r._record)"
        rows = self._rows(Work(matched, 1), f"coalesce(r.__heir, {fresh})", old)
        new = batch.scratch("keyed", rows)
        batch.state.take(holder.name, batch.count(new.where(f"{surrogate} > {last}")))
        return new

    def _replace(self, old: Work, new: Work) -> Work:
        batch, holder, surrogate = self.batch, self.holder, self.surrogate
        ignored = {*holder.roles, "audit_key", "_record", "_since", "_batch"}
        compared = [c for c in batch.state.layouts[holder.presented] if c not in ignored]
        outcome = batch.scratch(
            "outcome",
            f"""
            SELECT o.{surrogate} AS member_key,
                   CASE WHEN n.{surrogate} IS NULL AND o.is_placeholder THEN NULL
                        WHEN n.{surrogate} IS NULL THEN 'merged'
                        WHEN o.is_placeholder THEN 'filled'
                        WHEN NOT ({sql.alike("o", "n", compared)}) THEN 'changed' END AS reason,
                   n.{surrogate} IS NULL OR o.is_placeholder AS is_void,
                   NOT ({sql.alike("o", "n", ["valid_from", "valid_to"])}) AS is_displaced
            FROM {old} AS o LEFT JOIN {new} AS n ON n.{surrogate} = o.{surrogate}
            """,
        )
        for (reason,) in batch.session.rows(
            f"SELECT DISTINCT reason FROM {outcome} WHERE reason IS NOT NULL ORDER BY 1"
        ):
            picked = f"SELECT member_key FROM {outcome} WHERE reason = '{reason}'"
            batch.retire(holder.presented, f"{surrogate} IN ({picked})", reason)
        self.displaced = batch.keep("displaced", outcome.where("is_displaced"))
        return new.where(
            f"{surrogate} NOT IN (SELECT member_key FROM {outcome} WHERE reason IS NULL)"
        )

    def _rows(self, derived: Work, surrogate: str, old: Work) -> str:
        """Derived versions as the table's rows. A key that is no longer declared stays as it is."""
        holder = self.holder
        layout = self.batch.state.layouts[holder.presented]
        columns = {c: f"r.{sql.quote(c)}" for c in layout if c not in ("audit_key", "_batch")}
        columns |= sql.nulls(dict.fromkeys(holder.roles, "BIGINT")) | {
            self.surrogate: surrogate,
            "valid_from": "r.__from",
            "valid_to": "r.__to",
            "is_current": f"r.__to = {END}",
            "is_placeholder": "FALSE",
            "is_deleted": "r._removed",
        }
        undeclared = set(holder.roles) - set(holder.keys)
        if not old or not undeclared:
            return f"SELECT {sql.selecting(columns)} FROM {derived} AS r"
        columns |= {role: f"o.{sql.quote(role)}" for role in undeclared}
        return f"""
            SELECT {sql.selecting(columns)} FROM {derived} AS r
            LEFT JOIN {old} AS o ON o.{self.surrogate} = r.__heir
        """
