"""`demo`"""

from centroshare.cli.terminal import Terminal


def demo(terminal: Terminal) -> None:
    """Run the whole exchange on real data, on a throwaway deployment."""
    import centroshare.demo as exchange

    terminal.note("Starting a throwaway deployment. The very first start compiles the kernels,")
    terminal.note("which takes up to a minute.")
    with (
        exchange.throwaway_deployment() as (url, admin_key),
        terminal.progress("Clustering") as advance,
    ):
        story = exchange.run(url, admin_key, advance)

    trials = len(exchange.SEEDS)
    terminal.say()
    terminal.say("Wines of three cultivars, 13 measurements each (scikit-learn's wine data).")
    terminal.say(f"The source clustered {story.source_rows} wines and published only 3 centroids.")
    terminal.say(
        f"The target, another organisation, clustered {exchange.TARGET_ROWS} other wines over "
        f"HTTP, in {trials} random draws."
    )
    terminal.say()
    terminal.table(
        ["knowledge", "score", "change", "used in"],
        (
            [
                each.knowledge,
                f"{each.mean:.2f}",
                f"{each.mean - story.alone.mean:+.2f}" if each is not story.alone else "",
                f"{each.times_used} of {trials}" if each is not story.alone else "",
            ]
            for each in story.comparisons
        ),
    )
    terminal.say()
    terminal.say("The score is the mean adjusted Rand index against the cultivars, which no fit")
    terminal.say("sees: 1 is perfect, 0 is chance. What the first draw's results say:")
    for each in story.comparisons[1:]:
        terminal.say(f"  {each.knowledge}: {each.summaries[0]}")
    terminal.note("The deployment is stopped and its files are deleted.")
    terminal.document([vars(each) | {"mean": each.mean} for each in story.comparisons])
