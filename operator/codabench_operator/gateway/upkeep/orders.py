"""Records each change to the host's pauses and blocks, whichever tool made it."""

from codabench_operator.admin_api.audit import Record, RecordType
from codabench_operator.admin_api.control import Order, OrderKey, signer
from codabench_operator.api.base import now
from codabench_operator.gateway.audit import rows
from codabench_operator.gateway.context import Context


async def record_orders(context: Context) -> None:
    """Compares the control ConfigMap's data with the latest record of each order."""
    journal = context.journal
    recorded = await journal.ask(rows.orders, context.archive.root, journal.chain.name)
    control = context.control.data
    texts = {text.removeprefix("by.") for text in control} | recorded.keys()
    for key in filter(None, map(OrderKey.parse, sorted(texts))):
        record = _present_state(key, control)
        last = recorded.get(key.text)
        if record.signature and record.signature != (last and last.signature):
            record.by = signer(record.signature)
        if record.by or not last or (record.type, record.comment) != (last.type, last.comment):
            await journal.append(record)


def _present_state(key: OrderKey, control: dict[str, str]) -> Record:
    value = control.get(key.text)
    if key.kind == "block":
        record_type = RecordType.UNBLOCK if value is None else RecordType.BLOCK
    else:
        record_type = RecordType.RESUME if value is None else RecordType.PAUSE
    return Record(
        type=record_type,
        time=now(),
        queue=key.queue or None,
        participant=key.participant or None,
        comment=Order.read(value or "").message or None,
        order=key.text,
        signature=control.get(key.signature_key),
    )
