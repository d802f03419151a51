FROM docker.io/library/python:3.11-slim
WORKDIR /game
COPY server.py platforms.py bot.py /game/
# The base image has no bytecode, and compiling these would be most of the game's start-up.
RUN python -c "import server"
ARG VERSION=1
ARG FAULT=""
ENV VERSION=$VERSION FAULT=$FAULT
USER 65532:65532
CMD ["python", "server.py"]
