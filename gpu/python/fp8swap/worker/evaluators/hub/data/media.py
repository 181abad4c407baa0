"""Decodes the image or the audio of a sample."""

import io
from pathlib import Path
from typing import IO, Any

import fsspec

from ....faults import Refusal
from .source import Sample


def name_of(sample: Sample) -> str:
    media = sample.media
    return f"a stored file of {len(media):,} bytes" if isinstance(media, bytes) else str(media)


def _open(sample: Sample) -> IO[bytes]:
    if isinstance(sample.media, bytes):
        return io.BytesIO(sample.media)
    if isinstance(sample.media, Path):
        return sample.media.open("rb")
    return fsspec.open(sample.media).open()


def image_of(sample: Sample) -> Any:
    from PIL import Image, ImageOps

    try:
        with _open(sample) as file, Image.open(file) as image:
            return (ImageOps.exif_transpose(image) or image).convert("RGB")
    except OSError as error:
        raise Refusal(f"Cannot read the image {name_of(sample)} ({error}). Remove it.") from None


def audio_of(sample: Sample, rate: int, most_seconds: float) -> tuple[Any, bool]:
    """One channel with `rate` samples a second, and whether the clip was cut."""
    import soundfile
    import soxr

    try:
        with _open(sample) as file, soundfile.SoundFile(file) as clip:
            wave = clip.read(int(most_seconds * clip.samplerate), "float32", always_2d=True)
            is_cut, own_rate = clip.frames > most_seconds * clip.samplerate, clip.samplerate
    except (OSError, soundfile.SoundFileError) as error:
        reason = getattr(error, "error_string", None) or error
        raise Refusal(
            f"Cannot read the audio {name_of(sample)} ({reason}). Save it as WAV or FLAC."
        ) from None

    if not len(wave):
        raise Refusal(f"The audio {name_of(sample)} is empty. Remove it.")
    wave = wave.mean(axis=1)
    return (wave if own_rate == rate else soxr.resample(wave, own_rate, rate)), is_cut
