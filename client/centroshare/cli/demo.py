"""`demo`: tell what the exchange in `centroshare.demo` found."""

from centroshare.cli.server import require_unix
from centroshare.cli.terminal import Terminal


def demo(terminal: Terminal) -> None:
    """Run the whole exchange on real data, on a throwaway deployment."""
    require_unix("demo")
    import centroshare.demo as exchange

    terminal.note("Starting a throwaway deployment. The very first start compiles the kernels,")
    terminal.note("which takes up to a minute.")
    with (
        exchange.throwaway_deployment() as (url, admin_key),
        terminal.progress("Clustering") as advance,
    ):
        source_rows, (alone, *others) = exchange.run(url, admin_key, advance)

    trials = len(exchange.SEEDS)
    terminal.say()
    terminal.say("Wines of three cultivars, 13 measurements each (scikit-learn's wine data).")
    terminal.say(f"The source clustered {source_rows} wines and published only 3 centroids.")
    terminal.say(
        f"The target, another organisation, clustered {exchange.TARGET_ROWS} other wines over "
        f"HTTP, in {trials} random draws."
    )
    terminal.say()
    rows = [[alone.knowledge, f"{alone.mean:.2f}", "", ""]]
    for each in others:
        change, used = f"{each.mean - alone.mean:+.2f}", f"{each.times_used} of {trials}"
        rows.append([each.knowledge, f"{each.mean:.2f}", change, used])
    terminal.table(["knowledge", "score", "change", "used in"], rows)
    terminal.say()
    terminal.say("The score is the mean adjusted Rand index against the cultivars, which no fit")
    terminal.say("sees: 1 is perfect, 0 is chance. What the first draw's results say:")
    for each in others:
        terminal.say(f"  {each.knowledge}: {each.summaries[0]}")
    terminal.note("The deployment is stopped and its files are deleted.")
    terminal.document([vars(each) | {"mean": each.mean} for each in (alone, *others)])
