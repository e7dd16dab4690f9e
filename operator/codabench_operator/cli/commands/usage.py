"""The `usage` command, which sums up runs and the resources that they held."""

from typing import Annotated, get_args

from codabench_operator.admin_api.history import Grouping, UsageQuery
from codabench_operator.cli import filters, options, printing, terminal
from codabench_operator.cli.printing import print_table
from codabench_operator.client.queries import SiteClient
from codabench_operator.views.usage import rows


def main(
    kubectl: options.Cluster,
    period: filters.ChosenPeriod,
    by: Annotated[Grouping, options.choice(among=get_args(Grouping), help="What each row is.")] = "queue",
    output: options.ResultsFlag = None,
) -> None:
    query = UsageQuery(**dict(period), by=by)
    with SiteClient(kubectl) as site:
        found = site.usage(query)
    if printing.wants_document(output):
        printing.dump([row.dump() for row in found], output)
    elif found or output:
        print_table(rows(found, query, exact=bool(output)), as_csv=bool(output))
    else:
        terminal.note("Nothing ran in that period.")
    if unknown := sum(row.unknown_runs for row in found):
        terminal.note(f"The hours leave out the runs whose resources were not recorded: {unknown:,}")
