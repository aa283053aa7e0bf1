# docker compose -f examples/containers/compose.yaml run --rm gpubench [COMMAND] [OPTIONS]
services:
  gpubench:
    build: ../..
    image: gpubench
    init: true
    shm_size: 2gb # NCCL and MPI fail on Docker's 64 MB
    ulimits:
      memlock: -1
    volumes:
      - reports:/work
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  reports:
