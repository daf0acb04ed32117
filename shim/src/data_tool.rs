//! Hands the files door to the data tool.

use std::io;
use std::path::Path;

use redstone_frameworks::Places;
use tokio::sync::oneshot;

use crate::{bridge, database};

pub async fn run(places: &Places) -> io::Result<u8> {
    let door = bridge::dial(&places.files_door).await.into_std()?;
    door.set_nonblocking(false)?;
    let places = redstone_data_tool::Places {
        data: places.data.clone().ok_or_else(|| io::Error::other("there is no data folder"))?,
        temp: places.temp.clone(),
        database_socket: places.database_socket.clone().unwrap_or_default(),
        pg_dump: Path::new(database::IMAGE).join("bin/pg_dump"),
    };
    // The tool blocks, and PID 1 must still answer a signal. The runtime would wait for its own threads.
    let (ended, end) = oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || ended.send(redstone_data_tool::serve(door, places)))?;
    end.await.map_err(io::Error::other)?.map(|()| 0)
}
