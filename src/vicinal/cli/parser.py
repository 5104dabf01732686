"""The arguments. Those not given are left out, so each default stands once, in the Python API."""

import argparse
from argparse import SUPPRESS, ArgumentParser

from vicinal import __version__

_TASKS = "node, graph, edge, link or rating; inferred if not given"


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as key=value, such as hidden=64")
    return name.strip(), value


def _add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help="a SMILES table, an SDF or npz file, a store, a folder of one graph or a TU set, or a "
        "known set's name; several graphs are read as one",
    )
    add = parser.add_argument_group("tables (CSV, TSV, Parquet or JSON)").add_argument
    add("--edges", metavar="[RELATION=]F", action="append", help="a row for each edge")
    add(
        "--nodes",
        metavar="[TYPE=]F",
        action="append",
        help="a row for each node; several are joined",
    )
    add("--graphs", metavar="F", help="a row for each graph, when there are many")
    add("--user-graph", metavar="F", help="edges among the users of a rating or link task")
    add("--item-graph", metavar="F", help="edges among its items")
    add = parser.add_argument_group(
        "columns (inferred where the files leave no doubt)"
    ).add_argument
    add("--graph-column", metavar="COL", help="which graph a row belongs to")
    add("--id", metavar="COL", help="node ids")
    add("--src", metavar="COL", help="where an edge starts")
    add("--dst", metavar="COL", help="where an edge ends")
    add("--weight", metavar="COL", help="edge weights")
    add("--node-type", metavar="COL", help="each node's type")
    add("--edge-type", metavar="COL", help="each edge's relation")
    add("--time", metavar="COL", help="when each edge appeared; the latest links are held out")
    add("--relation", metavar="NAME", action="append", help="predict only such links")
    add(
        "--bipartite",
        action=argparse.BooleanOptionalAction,
        help="an edge's ends are two types of node",
    )
    add("--smiles", metavar="COL", help="molecules")
    add("--ignore", metavar="COL", action="append", help="not a feature")
    add("--feature", metavar="COL", action="append", help="a feature, even if it would be left out")
    add("--split-column", metavar="COL", help="train, validation or test")
    add("--hydrogens", action="store_true", help="make a molecule's hydrogen atoms nodes")
    add("--directed", action="store_true", help="edges carry messages one way only")


def _add_target(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", metavar="COL", action="append", help="a column to predict")
    add("--task", help=_TASKS)
    add("--target-kind", choices=["classes", "labels", "number"], help="inferred if not given")
    add("--split", choices=["random", "scaffold"], help="scaffold keeps like molecules together")
    add("--seed", metavar="N", type=int, help="fixes the split and the training (default 0)")


def _add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        type=_setting,
        help="an option of the method; `vicinal methods NAME` lists them",
    )


def _add_machine(parser: ArgumentParser, *without: str) -> None:
    add = parser.add_argument
    if "device" not in without:
        add("--device", help="cpu (the default), cuda, or auto")
    add("--threads", metavar="N", type=int, help="for each process; default: PyTorch's, shared out")
    if "memory" not in without:
        add(
            "--memory", metavar="SIZE", help="the most to use, such as 4GiB; default: what there is"
        )
    if "workers" not in without:
        add("--workers", metavar="N", type=int, help="processes that share the work (default 1)")
    add("--quiet", action="store_true", help="report only problems and results")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="vicinal",
        description="Learn on graphs, from your own files to predictions.",
        epilog="Try: vicinal example demo && vicinal train demo --target plan",
    )
    parser.add_argument("--version", action="version", version=f"vicinal {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, argument_default=SUPPRESS, allow_abbrev=False
        )

    example = command("example", "write a small generated example: nodes.csv and edges.csv")
    example.add_argument("folder", metavar="DIR")

    train = command("train", "train a model, score it, and predict every row")
    _add_data(train)
    _add_target(train)
    add = train.add_argument
    add("--method", metavar="NAME", help="default: auto, which tries several and blends the best")
    add(
        "--effort",
        choices=["quick", "normal", "thorough"],
        help="how much auto tries (default normal)",
    )
    _add_settings(train)
    add("--out", metavar="DIR", help="default: run, or run-2 and so on if that exists")
    add("--overwrite", action="store_true", help="replace an earlier run in that folder")
    add("--resume", action="store_true", help="go on from the last checkpoint in that folder")
    add("--no-baselines", dest="baselines", action="store_false", help="skip the no-graph models")
    _add_machine(train)

    compare = command("compare", "cross-validate several methods on the same folds")
    _add_data(compare)
    _add_target(compare)
    add = compare.add_argument
    add("--methods", metavar="A,B,C", required=True)
    add("--folds", metavar="K", type=int, help="default 5")
    _add_settings(compare)
    add("--out", metavar="DIR", help="default: compare, or compare-2 and so on if that exists")
    add("--overwrite", action="store_true", help="replace an earlier comparison in that folder")
    _add_machine(compare, "workers")

    prepare = command(
        "prepare", "read files of any size once, into a store that commands take as DATA"
    )
    _add_data(prepare)
    add = prepare.add_argument
    add("--target", metavar="COL", action="append", help="the column to predict by default")
    add("--task", help=_TASKS)
    add("--split", choices=["random", "scaffold"], help="scaffold also stores each scaffold")
    add("--out", metavar="DIR", required=True)
    add("--overwrite", action="store_true", help="replace an earlier store in that folder")
    _add_machine(prepare, "device", "workers")

    for name, summary in (
        ("predict", "predict with a saved model, for old or new data"),
        ("evaluate", "score a saved model on rows that have targets"),
        ("recommend", "propose new links, with a link or rating model"),
        ("embed", "write the vector that a saved model gives each node or graph"),
    ):
        using = command(name, summary)
        using.add_argument("model", metavar="MODEL", help="a model file or a run folder")
        _add_data(using)
        using.add_argument("--out", metavar="F", help="default: standard output")
        # Accepted so that the arguments of `train` can be repeated; nothing here is random.
        using.add_argument("--seed", type=int, help=SUPPRESS)
        using.add_argument("--target", action="append", help=SUPPRESS)
        using.add_argument("--task", help=SUPPRESS)
        if name in ("predict", "evaluate"):
            using.add_argument(
                "--pairs", metavar="F", help="link and rating models: a row for each pair"
            )
        if name == "recommend":
            using.add_argument("--top", metavar="K", type=int, help="for each node (default 10)")
            using.add_argument("--node", metavar="ID", action="append", help="only for this node")
        if name == "evaluate":
            _add_json(using)
        _add_machine(using)

    explain = command("explain", "show the neighbours, columns or atoms that drove a prediction")
    explain.add_argument("model", metavar="MODEL", help="a model file or a run folder")
    _add_data(explain)
    add = explain.add_argument
    add("--node", metavar="[TYPE:]ID", help="the node, graph or molecule to explain")
    add("--row", metavar="N", type=int, help="or its row of the data, counted from 1")
    add("--target", metavar="COL", action="append", help="which of several; default: the first")
    add("--top", metavar="K", type=int, help="the most rows of each kind (default 10)")
    add("--out", metavar="F", help="x.csv takes the table, and x.svg beside it the picture")
    add("--seed", metavar="N", type=int, help="fixes the sampling (default 0)")
    add("--task", help=SUPPRESS)
    _add_machine(explain, "workers")

    inspect = command("inspect", "say how files would be read, or what a model file holds")
    _add_data(inspect)
    _add_target(inspect)
    _add_json(inspect)

    methods = command("methods", "list the methods, or describe one")
    methods.add_argument("name", nargs="?", metavar="NAME")
    _add_json(methods)

    reproduce = command("reproduce", "run a published experiment, and compare with the paper")
    reproduce.add_argument("method", metavar="METHOD")
    reproduce.add_argument("dataset", metavar="DATASET")
    reproduce.add_argument("--seeds", metavar="N", type=int, help="default: the recipe's own")
    _add_settings(reproduce)
    _add_json(reproduce)
    _add_machine(reproduce, "memory", "workers")
    return parser
