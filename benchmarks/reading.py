"""Time the reading and cleaning of simulated hourly monitor data, from files to daily means.

    python benchmarks/reading.py [--rows 10000000] [--shape one-file|file-a-station|wide|...]

Each shape is read in a fresh process, imports included. Exits 1 when one takes over 30 s or 3 GB
for each ten million rows. Memory is measured on Linux and macOS only.
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

SHAPES = ("one-file", "file-a-station", "wide", "decimal-commas", "aqs-zip", "parquet")
MAX_SECONDS = 30
MAX_GIGABYTES = 3
HOURS = pd.date_range("2022-01-01", "2023-12-31 23:00", freq="h", tz="America/Chicago")
READ = """
import sys, time
start = time.perf_counter()
import hazecast
study = hazecast.Study.open(sys.argv[1])
days, seconds, memory = len(study.daily), time.perf_counter() - start, float("nan")
if sys.platform != "win32":
    import resource
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**(30 if sys.platform == "darwin" else 20)
print(len(study.monitors.readings), len(study.monitors.removed), days, seconds, time.process_time(), memory)
"""


def write_simulated_files(directory: Path, shape: str, rows: int) -> None:
    """Write PM2.5 and three weather variables, with gaps, missing codes, spikes and stuck instruments."""
    rng = np.random.default_rng(0)
    count = -(-rows // len(HOURS))
    names = [f"{480010000 + i}" for i in range(count)]
    coordinates = {"latitude": rng.uniform(30, 34, count), "longitude": rng.uniform(-100, -96, count)}
    stations = pd.DataFrame({"station": names, **coordinates}).round(5)
    stations.to_csv(directory / "stations.csv", index=False)
    size = count, len(HOURS)
    wave = np.sin(np.arange(len(HOURS)) / 40)
    pm25 = (np.exp(3 + wave) * rng.lognormal(0, 0.2, size)).round(1)
    pm25[::10, 1000:1100] = 55
    for share, invalid_value in [(0.03, np.nan), (0.005, -999), (0.0005, 1500)]:
        pm25[rng.random(size) < share] = invalid_value
    station, hour = np.indices(size, "i4").reshape(2, -1)

    def encode_text(codes: np.ndarray, labels: object) -> pa.Array:
        return pa.DictionaryArray.from_arrays(codes, pa.array(list(labels)))

    def format_hours(time_format: str, zone: object = HOURS.tz) -> pa.Array:
        return encode_text(hour, HOURS.tz_convert(zone).strftime(time_format))

    columns = {"pm25": pm25, "temperature": 15 + 8 * wave + rng.normal(0, 1, size)}
    columns |= {"humidity": rng.uniform(20, 90, size), "wind_speed": rng.gamma(2, 1.5, size)}
    numbers = {name: pa.array(values.round(1).ravel(), from_pandas=True) for name, values in columns.items()}
    table = pa.table(
        {"station": encode_text(station, names), "time": format_hours("%Y-%m-%d %H:%M"), **numbers}
    )
    (data := directory / "monitors").mkdir()
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    match shape:
        case "one-file":
            pyarrow.csv.write_csv(table, data / "all.csv", unquoted)
        case "file-a-station":
            table = table.set_column(1, "time", format_hours("%Y-%m-%dT%H:%M:%S%z")).drop_columns("station")
            for i, name in enumerate(names):
                pyarrow.csv.write_csv(table.slice(i * len(HOURS), len(HOURS)), data / f"{name}.csv", unquoted)
        case "wide":
            pd.DataFrame(pm25.T, HOURS.rename("time"), names).to_csv(data / "all.csv")
        case "decimal-commas":
            table = table.set_column(1, "time", format_hours("%d/%m/%Y %H:%M"))
            pyarrow.csv.write_csv(table, data / "all.csv", pyarrow.csv.WriteOptions(delimiter=";"))
            (data / "all.csv").write_bytes((data / "all.csv").read_bytes().replace(b".", b","))
        case "aqs-zip":
            fixed = {
                "State Code": "48", "County Code": "001", "Parameter Code": "88101", "POC": "1",
                "Datum": "WGS84", "Parameter Name": "PM2.5 - Local Conditions", "State Name": "Texas",
                "Units of Measure": "Micrograms/cubic meter (LC)",
                "MDL": "5", "Uncertainty": "", "Qualifier": "", "Method Type": "FEM", "Method Code": "170",
                "Method Name": "Met One BAM-1020 Mass Monitor w/VSCC - Beta Attenuation",
                "County Name": "Anderson", "Date of Last Change": "2024-01-01",
            }  # fmt: skip
            aqs = {name: encode_text(0 * hour, [cell]) for name, cell in fixed.items()}
            aqs |= {
                "Site Num": encode_text(station, [name[5:] for name in names]),
                "Sample Measurement": numbers["pm25"],
            }
            aqs |= {name.title(): stations[name].to_numpy()[station] for name in coordinates}
            for clock, zone in {"Local": "Etc/GMT+6", "GMT": "UTC"}.items():
                aqs |= {
                    f"Date {clock}": format_hours("%Y-%m-%d", zone),
                    f"Time {clock}": format_hours("%H:%M", zone),
                }
            with (
                zipfile.ZipFile(
                    data / "hourly_88101.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
                ) as archive,
                archive.open("hourly_88101.csv", "w", force_zip64=True) as file,
            ):
                pyarrow.csv.write_csv(pa.table(aqs), file)
        case "parquet":
            pyarrow.parquet.write_table(table, data / "all.parquet", store_schema=False)
    study = 'timezone = "America/Chicago"\n[monitors]\nfiles = "monitors/*"\nstations = "stations.csv"\n'
    (directory / "hazecast.toml").write_text(study)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--simulate-into", type=Path, help="only write the first shape's files")
    options = parser.parse_args()
    shapes = options.shape or SHAPES
    scale = max(1, options.rows / 1e7)
    is_over_budget = False
    if options.simulate_into:
        return write_simulated_files(options.simulate_into, shapes[0], options.rows)
    for shape in shapes:
        with tempfile.TemporaryDirectory() as directory:
            # In a separate process, since a child's peak memory starts from its parent's.
            arguments = [
                __file__,
                f"--rows={options.rows}",
                f"--shape={shape}",
                f"--simulate-into={directory}",
            ]
            subprocess.run([sys.executable, *arguments], check=True)
            size = sum(path.stat().st_size for path in Path(directory, "monitors").iterdir()) / 1e6
            process = subprocess.run(
                [sys.executable, "-c", READ, directory], check=True, stdout=subprocess.PIPE
            )
        rows, removed, days, seconds, cpu, memory = map(float, process.stdout.split())
        print(
            f"{shape:15} {size:5.0f} MB, {rows:,.0f} rows, {removed:,.0f} removed, {days:,.0f} days: "
            f"{seconds:.1f} s ({cpu:.1f} s of CPU), {memory:.2f} GB",
            flush=True,
        )
        is_over_budget |= seconds > MAX_SECONDS * scale or memory > MAX_GIGABYTES * scale
    sys.exit(is_over_budget)


if __name__ == "__main__":
    main()
