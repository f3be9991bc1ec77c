# Untested. In the unpacked tarball: docker build -f config/deploy/Dockerfile -t tailrace .
FROM eclipse-temurin:17-jre
COPY bin /opt/tailrace/bin
COPY lib /opt/tailrace/lib
COPY config/tailrace.schema.json /opt/tailrace/config/
RUN useradd --uid 10001 --create-home --home-dir /data tailrace && ln -s /opt/tailrace/bin/tailrace /usr/local/bin/
# The first start makes the archive of classes, which only the owner of lib can.
RUN tailrace --help
USER 10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["tailrace"]
CMD ["run", "/etc/tailrace/pipeline.yaml"]
