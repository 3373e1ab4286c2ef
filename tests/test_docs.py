"""The README's figures follow from the pages that they summarise, and every link leads somewhere."""

import re
from pathlib import Path
from statistics import geometric_mean, median

import pytest

ROOT = Path(__file__).resolve().parent.parent
README = (ROOT / "README.md").read_text()
PERFORMANCE = (ROOT / "docs" / "performance.md").read_text()
# Not the digits in a name, such as ResNet-18 or Q4_0.
FIGURE = r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w.])"


def rows_under(page, header):
    """The rows of the one table whose header starts so, each by its columns' titles."""
    (table,) = re.findall(rf"^{re.escape(header)}.*\n(?:\|.*\n)+", page, re.MULTILINE)
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]


def column(header, title):
    """A column of a table in performance.md, by each row's first cell."""
    rows = rows_under(PERFORMANCE, header)
    return {next(iter(row.values())): float(row[title].replace(",", "")) for row in rows}


def dsp_figures():
    rates, on_hvx = (column("| Network | MACs |", title) for title in ("`dsp`", "`dsp-hvx`"))
    rates = {name: rate for name, rate in rates.items() if not name.endswith(", 8 bits")}
    light = ["MobileNetV2", "YOLOX-nano", "YuNet 320x320", "UltraFace", "PP-OCR classifier"]
    light += ["ShuffleNet V2", "openpilot's DLC"]
    gains = [rates[name] / on_hvx[name] for name in rates if "format 1" not in name]
    assert max(rates, key=rates.get) == "VGG16"
    prompt, token = (float(row["Q4_0"]) for row in rows_under(PERFORMANCE, "| | Q4_0 |")[:2])
    return [
        [median(rates[name] for name in light), len(light), rates["ResNet-50"], rates["VGG16"]],
        [len(gains), median(gains), max(gains)],
        [token, prompt],
    ]


def cpu_figures():
    rows = [row for row in rows_under(PERFORMANCE, "| Network | Threads |") if row["Threads"] == "1"]
    rows = [row for row in rows if "held out" not in row["Network"]]
    peers = list(rows[0])[list(rows[0]).index("Staffa") + 1 : list(rows[0]).index("Of the peak")]
    heavy = {"VGG16", "ResNet-50", "Inception v3", "MiniLM", "ViT-base"}
    light = [row for row in rows if row["ONNX Runtime"] and row["Network"] not in heavy]
    quantised = column("| Network | Activations with 16 bits |", "Speed, one thread")
    summary = {row.pop("Speed"): row for row in rows_under(PERFORMANCE, "| Speed | Least |")}

    def summed_up(case, typical, speeds):
        stated = {title: float(text) for title, text in summary[f"{case}, one thread"].items()}
        figures = [stated[title] for title in ("Least", "Median", "Geometric mean", "Best")]
        # The rows have three digits.
        due = [min(speeds), median(speeds), geometric_mean(speeds), max(speeds)]
        assert figures == pytest.approx(due, rel=0.01), case
        return [len(speeds), stated[typical], stated["Least"], stated["Best"]]

    over_best = [float(row["Speed"]) for row in rows]
    over_ort = [float(row["ONNX Runtime"]) / float(row["Staffa"]) for row in light]
    return [
        [len(peers), *summed_up("float32 over the best peer", "Geometric mean", over_best)],
        summed_up("float32 over ONNX Runtime, light networks", "Median", over_ort),
        summed_up("Quantised over float32", "Median", [quantised[row["Network"]] for row in rows]),
    ]


def accuracy_figures():
    tested = column("| Network | Reported |", "Tested").values()
    figures = [[len(tested), median(tested), min(tested), max(tested)]]
    header = "| Network | Staffa | ONNX Runtime | AIMET |"
    in_8_bits = column(header, "Staffa")
    del in_8_bits["Silero VAD"]  # Its LSTM has 16 bits.
    for peer in ("AIMET", "ONNX Runtime"):
        gains = [ours - column(header, peer)[name] for name, ours in in_8_bits.items()]
        figures.append([8, len(gains), median(gains), max(gains)])
    return figures


def test_the_readmes_figures_are_those_of_the_performance_page():
    due = [*dsp_figures(), *cpu_figures(), *accuracy_figures()]
    for row, figures in zip(rows_under(README, "| Measure |"), due, strict=True):
        stated = re.findall(FIGURE, " ".join(row.values()))
        decimals = [len(text.partition(".")[2]) for text in stated]
        assert stated == [f"{x:.{places}f}" for x, places in zip(figures, decimals, strict=True)], row


def test_the_readmes_count_of_node_tests_is_that_of_the_operators_page():
    total, passed = re.search(r"Of ONNX's ([\d,]+) .* ([\d,]+) pass", README).groups()
    assert f"**{passed} of {total} pass**" in (ROOT / "docs" / "operators.md").read_text()


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def test_every_relative_link_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]
    broken = []
    for page in pages:
        for link in links(page):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_the_worked_example_quotes_the_source():
    page = (ROOT / "CONTRIBUTING.md").read_text()
    excerpts = re.findall(r"<!-- (\S+) -->\n```\w+\n(.*?)```", page, re.DOTALL)
    assert len(excerpts) == page.count("```") // 2 > 0
    for path, excerpt in excerpts:
        assert " ".join(excerpt.split()) in " ".join((ROOT / path).read_text().split()), path
    for path in re.findall(r"`((?:src|dsp|tests)/\S*)`", page):
        assert (ROOT / path).exists(), path
