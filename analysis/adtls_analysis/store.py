"""Result files on disk."""

import json
import os
from pathlib import Path

from pydantic import ValidationError

from adtls_analysis.errors import AnalysisError
from adtls_analysis.model import FORMAT, VERSION, Result

FILE_NAME = "result.json"


def save(result: Result, folder: Path) -> None:
    """Renames into place, so that an interruption never leaves half a file."""
    partial = folder / f".{FILE_NAME}.{os.getpid()}"
    partial.write_text(result.model_dump_json(), encoding="utf-8")
    partial.replace(folder / FILE_NAME)


def locate(path: Path) -> Path:
    """Takes a result file, a run's folder, or a folder of runs, where it picks the newest."""
    if not path.exists():
        raise AnalysisError(f"{path}: no such file or folder")
    if not path.is_dir():
        return path
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    runs = list(path.glob(f"*/{FILE_NAME}"))
    if not runs:
        raise AnalysisError(f"{path}: holds no {FILE_NAME}")
    return max(runs, key=lambda file: file.stat().st_mtime)


def load(path: Path) -> Result:
    file = locate(path)
    try:
        data = json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise AnalysisError(f"{file}:{error.lineno}: not a result file: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError):
        raise AnalysisError(f"{file}: not a result file") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise AnalysisError(f"{file}: not a result of adtls-bench")
    if data.get("version") != VERSION:
        raise AnalysisError(
            f"{file}: has format version {data.get('version')!r}, and this bench reads {VERSION}"
        )
    try:
        return Result.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise AnalysisError(f"{file}: damaged at {place}: {first['msg']}") from None
