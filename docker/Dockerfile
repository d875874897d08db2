# An image for NVIDIA GPUs on Arm or x86-64, which starts with its kernels compiled and tuned. It holds no compiler and no
# CUDA toolkit. docs/nvidia.md says how to build it, from a directory with wheels/, requirements.txt and app/.

FROM python:3.12-slim AS cold
ARG TRITON=3.8.0+forge.3
ENV PATH=/srv/venv/bin:$PATH
# The container runtime brings the host's driver. Jetson's does so only when these ask for it.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Without this, Triton neither stores nor reads the results of tuning.
ENV TRITON_CACHE_AUTOTUNING=1
WORKDIR /srv/app
RUN python -m venv /srv/venv
# Triton goes first, so that PyTorch finds its requirement met and fetches no other.
RUN --mount=type=bind,source=wheels,target=/mnt pip install --no-cache-dir --no-index --find-links /mnt triton==$TRITON
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY app .
CMD ["python", "main.py"]

# `docker build` has no GPU, so kernels.zip is recorded by running the stage above.
FROM cold
RUN --mount=type=bind,source=kernels.zip,target=/mnt/kernels.zip triton-cache import --cache /srv/venv/share/triton/cache /mnt/kernels.zip
USER nobody
