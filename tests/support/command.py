"""Runs the staffa command as a user does."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np


class Staffa:
    def __init__(self, command):
        self.command = command
        self.environment = {}

    def __call__(self, *arguments, status=0, **options):
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=600,
            **options,
        )
        assert result.returncode in np.atleast_1d(status), f"status {result.returncode}: {result.stderr}"
        # A sanitizer also ends a process with status 1.
        assert "Sanitizer" not in result.stderr, result.stderr
        assert "runtime error" not in result.stderr, result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def error(self, *arguments, status=1, **options):
        """The message of a command that must fail."""
        message = self(*arguments, status=status, **options).stderr
        assert "staffa: error: " in message, message
        return message

    def outputs(self, model, sample, *flags):
        """Runs a model on a file, or on a dictionary of arrays."""
        with tempfile.TemporaryDirectory() as folder:
            if isinstance(sample, dict):
                np.savez(Path(folder, "sample.npz"), **sample)
                sample = Path(folder, "sample.npz")
            self("run", model, sample, "-o", Path(folder, "out"), *flags)
            with np.load(Path(folder, "out", Path(sample).stem + ".npz")) as arrays:
                return dict(arrays)

    def output(self, model, sample, *flags):
        (only,) = self.outputs(model, sample, *flags).values()
        return only

    def cpu_tiers(self, model):
        """Those that the machine has, as the refusal of another lists them."""
        asking = Staffa(self.command)
        asking.environment["STAFFA_CPU_TIER"] = "none"
        return asking.error("bench", model, status=2).partition("this machine has ")[2].strip().split(", ")

    def quantize(self, model, feeds, output="model.stf", bits="auto"):
        np.savez("calibration.npz", **feeds)
        self("quantize", model, "--calibration", "calibration.npz", "-o", output, "--activations", bits)
        return output

    def same_bytes_everywhere(self, model, sample, dsp="dsp"):
        """The outputs of a quantised model, once every runtime agrees on them."""
        due = self.outputs(model, sample, "--runtime", "reference")
        for flags in (["--runtime", "cpu", "--threads", "3"], ["--runtime", dsp]):
            for name, array in self.outputs(model, sample, *flags).items():
                np.testing.assert_array_equal(array, due[name], strict=True, err_msg=f"{name} with {flags}")
        return due
