import numpy as np
import pytest

from clawback.core.scene.assets import AssetOptions, find_assets

chunk = pytest.importorskip("rerun.chunk", reason="rerun-sdk is not installed")


def export(recording, options, path):
    """The file read back: for each entity and component, its values by frame (None where static)."""
    from clawback.compose.rerun_export import write_rerun

    header = recording.header
    write_rerun(recording, find_assets(header.assets, header.episode.scene_id, recording.folder, options), path)
    found = {}
    for each in chunk.RrdReader(path).stream():
        batch = each.to_record_batch()
        frames = batch["frame"].to_pylist() if "frame" in batch.schema.names else [None] * len(batch)
        for name in batch.schema.names:
            if ":" in name:
                rows = (
                    (frame, value.values) for frame, value in zip(frames, batch[name], strict=True) if value.is_valid
                )
                found.setdefault((str(each.entity_path).replace("\\", ""), name), {}).update(rows)
    return found


def test_the_file_holds_what_habitat_reported(imported, fixture_assets, humanclaw, tmp_path):
    recording = imported("flat_ep1_tv")
    found = export(recording, fixture_assets, tmp_path / "a.rrd")
    truth = np.load(humanclaw / "truth" / "flat_ep1_tv" / "truth.npz")
    head = found["/world/body/head", "Transform3D:translation"]
    expected = truth["link_positions"][100, list(truth["link_names"]).index("head")]
    assert min(head) == -1 and head[100].to_pylist()[0] == pytest.approx(expected, abs=0.03)

    world, positions = recording.header.world, recording.poses().object_position
    column = np.linalg.norm(positions[-1] - positions[0], axis=1).argmax()
    knocked = found[f"/world/objects/{world.names[world.dynamic[column]]}", "Transform3D:translation"]
    assert knocked[max(knocked)].to_pylist()[0] == pytest.approx(positions[-1, column])

    points, contacts = found["/world/contacts", "Points3D:positions"], recording.contacts
    assert np.array(points[320].to_pylist()) == pytest.approx(contacts.point[contacts.frame == 320])
    placed = [rows[None] for (_, name), rows in found.items() if name == "InstancePoses3D:translations"]
    assert len({tuple(p) for rows in placed for p in rows.to_pylist()}) == len(world.names) - len(world.dynamic)
    assert any(name == "Mesh3D:albedo_texture_buffer" for _, name in found)

    texts = found["/agent/reasoning", "TextDocument:text"]
    assert len(texts) == 36 and "Verifier (replace): Something stands" in texts[21 * 15 - 1].to_pylist()[0]


def test_the_agents_images_are_exact(recorded, tmp_path):
    images = export(recorded, AssetOptions(), tmp_path / "a.rrd")["/agent/image", "Image:buffer"]
    assert bytes(images[14][0].as_py()) == recorded.image(1).tobytes()
