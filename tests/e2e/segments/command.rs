//! `stowage segment`.

use std::process::Stdio;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use super::*;

fn start(url: &str, user: &User, line: &str) -> Child {
    let mut command = Command::new(Stack::binary());
    command.arg("segment").args(line.split(' ')).env("STOWAGE_URL", url).env("STOWAGE_TOKEN", &user.token);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

/// The stack's URL by way of a relay that hangs up on two writes: on one before it is passed on, and on one after.
async fn unreliable(url: &str) -> (String, tokio::sync::watch::Receiver<u32>) {
    let (listener, mut url) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), url::Url::parse(url).unwrap());
    let (stack, (cuts, counted)) = (url.socket_addrs(|| None).unwrap(), tokio::sync::watch::channel(0));
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        loop {
            let (mut client, mut server) =
                (listener.accept().await.unwrap().0, TcpStream::connect(&*stack).await.unwrap());
            let (mut request, mut reply, mut is_write) = (vec![0; MIB], vec![0; MIB], false);
            while *cuts.borrow() < 2 {
                tokio::select! {
                    Ok(count @ 1..) = client.read(&mut request) => {
                        is_write |= String::from_utf8_lossy(&request[..count]).contains("/data?");
                        if is_write && *cuts.borrow() == 0 {
                            break;
                        }
                        server.write_all(&request[..count]).await.unwrap();
                    }
                    Ok(count @ 1..) = server.read(&mut reply) => {
                        if is_write {
                            break;
                        }
                        client.write_all(&reply[..count]).await.unwrap();
                    }
                    else => break,
                }
            }
            match is_write {
                true => cuts.send_modify(|cuts| *cuts += 1),
                false => drop(tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await })),
            }
        }
    });
    (url.into(), counted)
}

#[tokio::test]
async fn append_survives_lost_connections_while_a_follower_tails_until_the_seal() {
    let stack = Stack::connect().await;
    let (user, bytes, (relay, cuts)) = (stack.user(), unique_bytes(5 * MIB), unreliable(&stack.url).await);
    user.create_segment("log").await.unwrap();
    let (mut writer, mut follower) =
        (start(&relay, &user, "append log --seal"), start(&stack.url, &user, "read log -f"));
    let (mut input, mut output) = (writer.stdin.take().unwrap(), follower.stdout.take().unwrap());

    let (mut first_line, mut rest) = ([0; 6], Vec::new());
    input.write_all(b"first\n").await.unwrap();
    output.read_exact(&mut first_line).await.unwrap();
    assert_eq!(&first_line, b"first\n");
    input.write_all(&bytes).await.unwrap();
    drop(input);
    output.read_to_end(&mut rest).await.unwrap();
    assert!(rest == bytes && writer.wait().await.unwrap().success() && follower.wait().await.unwrap().success());
    assert_eq!(*cuts.borrow(), 2);
}

#[tokio::test]
async fn the_commands_take_a_segment_from_its_making_to_a_file() {
    let stack = Stack::connect().await;
    let user = stack.user();
    fill(&user, "log", ["abc"]).await;
    fill(&user, "tail", ["def"]).await;
    for (line, expected) in [
        ("seal tail", "tail: start 0, length 3, sealed\n"),
        ("concat log tail", "log: start 0, length 6, open\n"),
        ("truncate log 1 --json", "{\"name\":\"log\",\"start\":1,\"length\":6,\"sealed\":false}\n"),
        ("read log --offset 2 --length 3", "cde"),
        ("seal log", "log: start 1, length 6, sealed\n"),
        ("publish log /logs/ --wait", "/logs/log: revision 1, 5 B, clean\n"),
        ("exists log", ""),
        ("delete log", "Deleted log\n"),
        ("list", ""),
    ] {
        let output = start(&stack.url, &user, line).wait_with_output().await.unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stdout)), (Some(0), expected), "{line}");
    }
    assert_eq!(start(&stack.url, &user, "exists log").wait().await.unwrap().code(), Some(1));
}
