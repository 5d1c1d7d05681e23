"""Small tables for the tests of reading rows, and ways to save them."""

import csv
import datetime
from pathlib import Path

import openpyxl

import bnframe as bf

RAW = {"structure": [], "options": {"smoothing": 0}}
SHOP = [["colour", "size"], *[["red", "big"], ["green", "small"]] * 10]
PAIR = (
    bf.Network()
    .add("Fault", ["yes", "no"], [0.2, 0.8])
    .add("Alarm", ["yes", "no"], [[0.9, 0.1], [0.1, 0.9]], parents=["Fault"])
)
DAY = datetime.datetime(2024, 3, 1)


def save_csv(rows, path="t.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def save_xlsx(rows, merge=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def shares(result, name):
    return dict(zip(result.network[name].states, result.network.table(name).tolist()))
